-- After each change, asks for the edit that follows from it, and shows it if ghost text does not.
local config = require("rest-lsp.config")
local documents = require("rest-lsp.documents")
local inline = require("rest-lsp.inline")
local insertion = require("rest-lsp.insertion")
local keys = require("rest-lsp.keys")
local server = require("rest-lsp.server")
local view = require("rest-lsp.edit_view")

local M = {}

local QUIET_MS = 300

---@class rest-lsp.Change what is known about the version of a buffer that the last change made
---@field client vim.lsp.Client
---@field buffer integer
---@field version integer
---@field is_due? boolean set once the user has paused, until the server is asked
---@field request? integer the id of the request that is out
---@field item? table the server's edit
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

local function draw()
  local mode, chosen = vim.fn.mode(), config.keys
  local accept, dismiss = chosen.accept_edit, chosen.dismiss_edit
  if mode == "i" then
    accept, dismiss = chosen.accept, chosen.dismiss
  end
  view.draw(documents.edit_in(change.buffer, change.item, change.client), accept or "edit")
  keys.borrow(M, mode, { accept = accept, dismiss = dismiss })
  drawn_for = mode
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

local function ask()
  local asking, params = change, documents.cursor_params(change.client)
  params.textDocument.version = asking.version
  local _, id = asking.client:request("textDocument/copilotInlineEdit", params, function(_, reply)
    asking.request = nil
    asking.item = vim.iter(reply and reply.edits or {}):find(function(edit)
      return edit.textDocument.version == asking.version
    end)
    M.sync()
  end)
  asking.request, asking.is_due = id, false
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

--- The end of an insertion is a pause, and may be what finishes a rename.
function M.on_insert_leave()
  if not (is_fresh() and change.was_shown) then
    begin(0)
  end
end

function M.is_visible()
  return drawn_for ~= nil and is_fresh() and has_tab()
end

function M.accept()
  if not M.is_visible() then
    return false
  end
  local client, command = change.client, change.item.command
  local apply = change.item.keepCursor and insertion.apply_as_undo_step or insertion.go_and_apply
  apply(documents.edit_in(change.buffer, change.item, client))
  inline.hold() -- ghost text at the new place would take the next Tab
  begin(0)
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
