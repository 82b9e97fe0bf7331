-- Asks for suggestions and keeps what is shown true to the buffer. vim.lsp.inline_completion is
-- not used: it waits 200 ms before each request and shows replies that are out of date.
local config = require("rest-lsp.config")
local documents = require("rest-lsp.documents")
local ghost = require("rest-lsp.ghost")
local insertion = require("rest-lsp.insertion")
local keys = require("rest-lsp.keys")
local server = require("rest-lsp.server")
local status = require("rest-lsp.status")
local suggestions = require("rest-lsp.suggestion")

local M = {}

local INVOKED, AUTOMATIC = 1, 2
local ACTIONS = { "accept", "accept_word", "accept_line", "next", "previous", "dismiss" }

---@class rest-lsp.Session everything known about one cursor position in one version of the text
---@field spot rest-lsp.Spot
---@field tick integer
---@field client vim.lsp.Client
---@field items rest-lsp.Suggestion[]
---@field index integer
---@field has_menu boolean whether a completion menu was open when it was last drawn
---@field request? integer the id of the request that is out
---@field invoked? boolean whether alternatives were asked for
local session ---@type rest-lsp.Session?

---@return rest-lsp.Spot
local function current_spot()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local line = vim.api.nvim_get_current_line()
  return {
    buffer = vim.api.nvim_get_current_buf(),
    row = row - 1,
    before = line:sub(1, column),
    after = line:sub(column + 1),
  }
end

local function is_menu_open()
  local blink, cmp = package.loaded["blink.cmp"], package.loaded["cmp"]
  return vim.fn.pumvisible() == 1
    or (type(blink) == "table" and blink.is_visible and blink.is_visible())
    or (type(cmp) == "table" and cmp.visible and cmp.visible())
    or false
end

--- The client to ask, if a suggestion belongs at the cursor now.
local function willing_client()
  if vim.fn.mode() == "i" and not (keys.in_macro() or vim.o.paste) then
    return server.active_client()
  end
end

local function is_fresh()
  return session ~= nil
    and session.client == willing_client()
    and session.tick == vim.b.changedtick
    and vim.deep_equal(session.spot, current_spot())
end

--- The part of the current suggestion that is drawn, which is all that an accept may insert.
---@return rest-lsp.Suggestion?
local function shown()
  local item = session.items[session.index]
  if not (item and session.has_menu) then
    return item
  end
  -- The menu covers the lines below.
  local line = item.text:match("[^\n]*")
  if config.beside_menu ~= false and line:find("%S") then
    local replaced = suggestions.superseded(item, line)
    return vim.tbl_extend("force", item, { text = line, replaced = replaced })
  end
end

local function render()
  session.has_menu = is_menu_open()
  local item = shown()
  if item then
    local counter = #session.items > 1 and ("(%d/%d)"):format(session.index, #session.items)
    ghost.draw(session.spot, item, counter or nil)
    local borrowed = config.keys_for(ACTIONS)
    if session.has_menu and not config.beside_menu then
      borrowed.accept = nil -- it stays the menu's
    end
    keys.borrow(M, "i", borrowed)
  else
    ghost.erase(session.spot.buffer)
    keys.give_back(M)
  end
end

function M.redraw()
  if is_fresh() then
    render()
  end
end

local function cancel_request()
  if session.request then
    session.client:cancel_request(session.request)
    session.request = nil
    server.announce_status()
  end
end

function M.clear()
  if session then
    cancel_request()
    ghost.erase(session.spot.buffer)
    keys.give_back(M)
    session = nil
  end
end

---@param item? rest-lsp.Suggestion
local function begin(client, item)
  M.clear()
  local spot, tick = current_spot(), vim.b.changedtick
  session = { spot = spot, tick = tick, client = client, items = { item }, index = 1 }
  render()
end

local function add_items(items)
  for _, item in ipairs(items) do
    local new = suggestions.from_item(item, session.spot, session.client.offset_encoding)
    local is_known = vim.iter(session.items):any(function(old)
      return vim.deep_equal(old, new)
    end)
    if new and not is_known then
      table.insert(session.items, new)
    end
  end
end

local function step(count)
  session.index = (session.index - 1 + count) % math.max(#session.items, 1) + 1
  render()
end

---@param count? integer how far to move through the suggestions once they are here
local function request(kind, count)
  cancel_request()
  local asking, client = session, session.client
  local params = documents.cursor_params(client)
  params.context = { triggerKind = kind }
  local _, id = client:request("textDocument/inlineCompletion", params, function(_, reply, context)
    if session ~= asking or session.request ~= context.request_id then
      return
    end
    session.request = nil
    server.announce_status()
    if reply and is_fresh() then
      session.invoked = kind == INVOKED
      add_items(reply.items)
      step(count or 0)
      if session.invoked and #session.items == 0 then
        status.show()
      end
    end
  end)
  session.request = id
  server.announce_status()
end

--- The rest of the shown suggestion, if the user has only typed its start.
local function typed_through()
  local item = session and session.items[session.index]
  if not item or item.dedent > 0 then
    return nil
  end
  local old, new = session.spot, current_spot()
  local same_line = old.buffer == new.buffer and old.row == new.row and old.after == new.after
  if same_line and #new.before > #old.before and vim.startswith(new.before, old.before) then
    return suggestions.advance(item, new.before:sub(#old.before + 1))
  end
end

--- Catches up with the editor. Cheap when nothing changed, so any event may call it.
function M.sync()
  if is_fresh() then
    if session.has_menu ~= is_menu_open() then
      render()
    end
    return
  end
  local client = willing_client()
  if not client then
    return M.clear()
  end
  local rest = typed_through()
  begin(client, rest)
  if not rest then
    request(AUTOMATIC)
  end
end

function M.is_working()
  return session ~= nil and session.request ~= nil
end

function M.is_visible()
  return is_fresh() and shown() ~= nil
end

--- Whether ghost text or a menu has Tab, or may soon, or suggestions do not belong here.
function M.is_busy()
  return not is_fresh() or M.is_working() or session.has_menu or shown() ~= nil
end

--- Suggests nothing until the text or the cursor next changes.
function M.hold()
  local client = willing_client()
  if client then
    begin(client)
  end
end

local function insert(piece)
  local item, spot, client = session.items[session.index], session.spot, session.client
  local gone = suggestions.superseded(item, piece)
  insertion.replace(spot.before:sub(#spot.before - item.dedent + 1), gone, piece, function()
    if item.command then
      documents.send(client, spot.buffer) -- the command may add an import for the new text
      server.run(client, item.command)
    end
    local rest = suggestions.advance(item, piece)
    if rest then
      rest.replaced = rest.replaced:sub(#gone + 1)
      begin(client, rest)
    else
      M.sync()
    end
  end)
end

--- An action returns whether a suggestion was there to act on.
local function action(act)
  return function()
    M.sync()
    local visible = M.is_visible()
    if visible then
      act(shown())
    end
    return visible
  end
end

local function cycle(count)
  if session.invoked then
    step(count)
  else
    request(INVOKED, count)
  end
end

M.accept = action(function(item)
  insert(item.text)
end)

M.accept_word = action(function(item)
  insert(suggestions.first_word(item.text))
end)

M.accept_line = action(function(item)
  insert(suggestions.first_line(item.text))
end)

M.next = action(function()
  cycle(1)
end)

M.previous = action(function()
  cycle(-1)
end)

M.dismiss = action(M.hold)

function M.trigger()
  local client = willing_client()
  if client then
    begin(client)
    request(INVOKED)
  else
    status.show()
  end
  return client ~= nil
end

return M
