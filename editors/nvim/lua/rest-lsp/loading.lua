-- A sign of life during a long load, for those who have no statusline item.
local server = require("rest-lsp.server")
local status = require("rest-lsp.status")

local M = {}

local PATIENCE_MS = 2000

local namespace = vim.api.nvim_create_namespace("rest-lsp.loading")
local timer = assert(vim.uv.new_timer())
local is_slow = false
local marked ---@type integer? the buffer that has the hint

--- In Insert mode, Neovim's "-- INSERT --" soon covers a message.
function M.draw_hint()
  if marked and vim.api.nvim_buf_is_valid(marked) then
    vim.api.nvim_buf_clear_namespace(marked, namespace, 0, -1)
  end
  marked = nil
  local current = is_slow and vim.fn.mode() == "i" and status.current()
  if current and current.state == "loading" then
    local percent = current.percent and (" %d%%"):format(current.percent) or ""
    marked = vim.api.nvim_get_current_buf()
    vim.api.nvim_buf_set_extmark(marked, namespace, vim.fn.line(".") - 1, 0, {
      virt_text = { { "rest-lsp is loading" .. percent, "RestLspCounter" } },
      virt_text_pos = "eol_right_align",
    })
  end
end

local function state()
  return (server.status() or {}).state
end

local function report_slow_load()
  if state() == "loading" and not is_slow then
    is_slow = true
    vim.notify("rest-lsp: loading the model")
    M.draw_hint()
  end
end

function M.on_status()
  if state() ~= "loading" then
    timer:stop()
    if is_slow and state() == "ready" then
      vim.notify("rest-lsp: ready")
    end
    is_slow = false
  elseif not (is_slow or timer:is_active()) then
    timer:start(PATIENCE_MS, 0, vim.schedule_wrap(report_slow_load))
  end
  M.draw_hint()
end

return M
