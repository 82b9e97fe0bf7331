-- Ties the plugin to the editor's events.
local documents = require("rest-lsp.documents")
local edit_view = require("rest-lsp.edit_view")
local ghost = require("rest-lsp.ghost")
local inline = require("rest-lsp.inline")
local keys = require("rest-lsp.keys")
local loading = require("rest-lsp.loading")
local next_edit = require("rest-lsp.next_edit")
local server = require("rest-lsp.server")

local M = {}

local CURSOR_REST_MS = 300

local cursor_timer = assert(vim.uv.new_timer())
local reported_line ---@type string?

--- Lets the server read the prompt for this place before the first key is typed there.
local function report_cursor()
  local client = server.active_client()
  if not client then
    return
  end
  local line = ("%d:%d:%d"):format(client.id, vim.fn.bufnr(), vim.fn.line("."))
  -- In Insert mode the requests themselves tell the server where the cursor is.
  if line ~= reported_line and vim.fn.mode() ~= "i" then
    client:notify("rest-lsp/cursor", documents.cursor_params(client))
  end
  reported_line = line
end

function M.listen()
  local group = vim.api.nvim_create_augroup("rest-lsp", {})
  local function on(events, callback, pattern)
    vim.api.nvim_create_autocmd(events, { group = group, callback = callback, pattern = pattern })
  end

  local function share(event)
    -- Later, when the filetype and the mode are known.
    vim.schedule(function()
      server.share(event.buf)
    end)
  end
  local function report_cursor_soon()
    cursor_timer:start(CURSOR_REST_MS, 0, vim.schedule_wrap(report_cursor))
  end

  on({ "BufReadPost", "BufNewFile", "BufFilePost", "BufWritePost", "FileType" }, share)
  on({ "BufEnter", "BufLeave", "BufUnload", "InsertEnter" }, share)
  on({ "TextChangedI", "TextChangedP", "CursorMovedI" }, inline.sync)
  -- SafeState follows all the rest: another plugin's menu, a server that has just started.
  on({ "CompleteChanged", "SafeState" }, inline.sync)
  on({ "InsertLeave", "BufLeave" }, inline.clear)
  on("WinResized", inline.redraw)
  on({ "TextChanged", "TextChangedI", "TextChangedP", "BufEnter" }, next_edit.on_change)
  on("DiagnosticChanged", next_edit.on_diagnostics)
  on("LspAttach", server.follow_interpreter)
  on("InsertLeave", next_edit.on_insert_leave)
  on({ "ModeChanged", "CompleteChanged", "SafeState" }, next_edit.sync)
  on({ "CursorMoved", "CursorMovedI", "WinScrolled" }, next_edit.redraw)
  on("BufLeave", next_edit.clear)
  on({ "CursorMoved", "BufEnter" }, report_cursor_soon)
  on({ "ModeChanged", "CursorMovedI" }, loading.draw_hint)
  on("User", loading.on_status, "RestLspStatus")
  on("User", report_cursor_soon, "RestLspStatus")

  for _, view in ipairs({ ghost, edit_view }) do
    on("ColorScheme", view.define_highlights)
    view.define_highlights()
  end
  keys.map_trigger(inline.trigger)
end

return M
