-- After each change, asks for the edit that follows from it, and shows it if ghost text does not.
local config = require("rest-lsp.config")
local diagnostics = require("rest-lsp.diagnostics")
local documents = require("rest-lsp.documents")
local inline = require("rest-lsp.inline")
local insertion = require("rest-lsp.insertion")
local keys = require("rest-lsp.keys")
local server = require("rest-lsp.server")
local view = require("rest-lsp.edit_view")

local M = {}

local INLINE_EDIT = "textDocument/copilotInlineEdit"
local QUIET_MS = 300

---@class rest-lsp.Change what is known about the version of a buffer that the last change made
---@field client vim.lsp.Client
---@field buffer integer
---@field version integer
---@field is_due? boolean set once the user has paused, until the server is asked
---@field request? integer the id of the request that is out
---@field is_answered? boolean
---@field item? table the server's edit, or its way to another file
---@field early_tabs? integer after an accept, until the next edit is known
---@field was_shown? boolean
local change ---@type rest-lsp.Change?
local drawn_for ---@type string? the mode whose keys are borrowed, while the edit shows
local timer = assert(vim.uv.new_timer())

local function is_fresh()
  return change ~= nil
    and change.buffer == vim.api.nvim_get_current_buf()
    and change.client == server.active_client()
    and change.version == documents.send(change.client, change.buffer).version
end

local function has_tab()
  local mode = vim.api.nvim_get_mode().mode
  if mode == "i" then
    local indents = not vim.api.nvim_get_current_line():find("%S")
    return not (indents or vim.snippet.active() or inline.is_busy())
  end
  return mode == "n" and not keys.in_macro()
end

local function erase()
  drawn_for = nil
  view.erase()
  keys.give_back(M)
end

---@return string|false the key that accepts
local function borrow_keys()
  local mode, chosen = vim.fn.mode(), config.keys
  local accept, dismiss = chosen.accept_edit, chosen.dismiss_edit
  if mode == "i" then
    accept, dismiss = chosen.accept, chosen.dismiss
  end
  keys.borrow(M, mode, { accept = accept, dismiss = dismiss })
  return accept
end

local function draw()
  local key = borrow_keys() or "edit"
  if change.item.range then
    view.draw(documents.edit_in(change.buffer, change.item, change.client), key)
  else
    view.point_to(vim.uri_to_fname(change.item.uri), change.item.line, key)
  end
  drawn_for = vim.fn.mode()
  if not change.was_shown then
    change.was_shown = true
    change.client:notify("textDocument/didShowInlineEdit", { item = change.item })
  end
end

function M.clear()
  if change and change.request then
    change.client:cancel_request(change.request)
  end
  change = nil
  timer:stop()
  erase()
end

local function on_reply(asking, reply)
  local early_tabs = asking.early_tabs or 0
  asking.request, asking.early_tabs, asking.is_answered = nil, nil, true
  asking.item = reply.elsewhere or vim.iter(reply.edits or {}):find(function(edit)
    return edit.textDocument.version == asking.version
  end)
  M.sync()
  -- Tabs beyond the last edit are dropped, for they were not meant to indent.
  if asking == change and early_tabs > 0 and not reply.elsewhere and M.accept() then
    change.early_tabs = early_tabs - 1
  end
end

local function ask()
  local asking, params = change, documents.cursor_params(change.client)
  params.textDocument.version, asking.is_due = asking.version, false
  diagnostics.gather(asking.client.offset_encoding, function(reports)
    params.diagnostics = reports
    if asking == change then
      local _, id = asking.client:request(INLINE_EDIT, params, function(_, reply)
        on_reply(asking, reply or {})
      end)
      asking.request = id
    end
  end)
end

--- Asks, draws or erases, as the editor now needs. Cheap when nothing changed.
function M.sync()
  if change and not is_fresh() then
    M.clear()
  end
  if not (change and has_tab()) then
    erase()
  elseif change.is_due then
    ask()
  elseif change.item and drawn_for ~= vim.fn.mode() then
    draw()
  elseif not (change.item or change.early_tabs) then
    erase()
  end
end

function M.redraw()
  M.sync()
  if drawn_for then
    draw()
  end
end

local function begin(delay_ms)
  M.clear()
  local client, buffer = server.active_client(), vim.api.nvim_get_current_buf()
  if client then
    local version = documents.send(client, buffer).version
    local begun = { client = client, buffer = buffer, version = version }
    change = begun
    local function on_pause()
      begun.is_due = true
      M.sync()
    end
    timer:start(delay_ms, 0, vim.schedule_wrap(on_pause))
  end
end

function M.on_change()
  if not is_fresh() then
    begin(QUIET_MS)
  end
end

--- Another server is slower than the user's pause, and may only now show what is left.
function M.on_diagnostics()
  if change and change.is_answered and not change.item then
    begin(QUIET_MS)
  end
end

--- The end of an insertion is a pause, and may be what finishes a rename.
function M.on_insert_leave()
  if not (is_fresh() and change.was_shown) then
    begin(0)
  end
end

function M.is_visible()
  return drawn_for ~= nil and is_fresh() and has_tab()
end

local function go_to(place)
  local buffer = vim.uri_to_bufnr(place.uri)
  vim.bo[buffer].buflisted = true
  vim.cmd("normal! m'")
  vim.cmd(("hide buffer %d"):format(buffer))
  vim.fn.cursor(place.line + 1, 1)
  inline.hold()
  begin(0)
end

function M.accept()
  if change and change.early_tabs and is_fresh() then
    change.early_tabs = change.early_tabs + 1
    return true
  elseif not M.is_visible() then
    return false
  elseif not change.item.range then
    go_to(change.item)
    return true
  end
  local client, command = change.client, change.item.command
  local apply = change.item.keepCursor and insertion.apply_as_undo_step or insertion.go_and_apply
  apply(documents.edit_in(change.buffer, change.item, client))
  inline.hold() -- ghost text at the new place would take the next Tab
  begin(0)
  if change then
    change.early_tabs = 0
    borrow_keys()
  end
  server.run(client, command)
  return true
end

function M.dismiss()
  if not M.is_visible() then
    return false
  end
  local arguments = change.item.command.arguments
  server.run(change.client, { command = "rest-lsp.editDismissed", arguments = arguments })
  change.item = nil
  erase()
  return true
end

return M
