-- The current buffer's state, in words.
local config = require("rest-lsp.config")
local documents = require("rest-lsp.documents")
local server = require("rest-lsp.server")

local M = {}

local function off(message)
  return { state = "off", message = message }
end

---@return table status shaped like the `rest-lsp/status` notification
function M.current()
  local status, filetype = server.status(), vim.bo.filetype
  if not documents.is_text(0) then
    return off(("No suggestions in a buffer whose 'buftype' is %s."):format(vim.bo.buftype))
  elseif documents.is_huge(0) then
    return off("This buffer is too large for suggestions.")
  elseif config.settings.enabled == false then
    return off("Suggestions are turned off. Run :RestLsp enable.")
  elseif not status and vim.list_contains(config.settings.disabled_languages or {}, filetype) then
    return off(("Suggestions are off for %s. Run :RestLsp enable %s."):format(filetype, filetype))
  elseif not status then
    return off("The server starts when you open a file or begin to type.")
  end
  local document = documents.status(server.client())
  if document.state == "off" and status.state ~= "error" and status.state ~= "off" then
    return off(document.message)
  end
  local is_ready = status.state == "ready"
  return vim.tbl_extend("force", status, { silence = is_ready and document.message or nil })
end

--- Holds no `%` and none of the server's words, which a statusline could take for its own items.
function M.line(is_working)
  if not documents.is_text(0) then
    return ""
  end
  local status = M.current()
  if status.state == "ready" and is_working then
    return "REST working"
  elseif status.state == "loading" and status.percent then
    return ("REST loading %d/100"):format(status.percent)
  end
  return "REST " .. status.state
end

function M.details(status)
  local parts = { status.state, status.model }
  if status.latency_ms then
    table.insert(parts, ("%.0f ms"):format(status.latency_ms))
  end
  if status.message and status.message ~= "" then
    table.insert(parts, status.message)
  end
  parts[#parts + 1] = status.silence
  return table.concat(parts, " | ")
end

function M.show()
  vim.notify("rest-lsp: " .. M.details(M.current()))
end

return M
