-- The public functions; see :help rest-lsp. This file must also load on an old Neovim.
local M = {}

local running = false

---@param options? table
function M.setup(options)
  if vim.fn.has("nvim-0.12") == 0 then
    vim.notify("rest-lsp needs Neovim 0.12 or newer. Upgrade Neovim.", vim.log.levels.ERROR)
    return
  end
  local problem = require("rest-lsp.config").load(options or {})
  if problem then
    vim.notify("rest-lsp: " .. problem .. " See :help rest-lsp-setup.", vim.log.levels.ERROR)
    return
  end
  require("rest-lsp.events").listen()
  require("rest-lsp.commands").register()
  require("rest-lsp.server").restart()
  running = true
end

-- Users call these from their own mappings, which outlive a setup() that failed.
for _, name in ipairs({
  "accept",
  "accept_word",
  "accept_line",
  "next",
  "previous",
  "dismiss",
  "trigger",
  "is_visible",
}) do
  M[name] = function()
    local on_edit = running and require("rest-lsp.next_edit")[name]
    return running and (require("rest-lsp.inline")[name]() or on_edit and on_edit() or false)
  end
end

---@return string
function M.statusline()
  if not running then
    return ""
  end
  return require("rest-lsp.status").line(require("rest-lsp.inline").is_working())
end

return M
