-- Keeps the server's copy of each buffer current. Neovim's own syncing is not used: it gives all
-- unnamed buffers one URI, and misses a change of filetype.
local M = {}

-- Far above what the server suggests in. It only spares reading a huge file at each key.
local MAX_BYTES = 16 * 1024 * 1024

---@class rest-lsp.Document what one client knows of a buffer
---@field client vim.lsp.Client
---@field uri string
---@field language string
---@field lines string[]
---@field tick integer the buffer's changedtick when `lines` was last compared
---@field version integer its changedtick when they last differed
---@field status? table the last `rest-lsp/documentStatus`
local documents = {} ---@type table<integer, rest-lsp.Document>

function M.is_text(buffer)
  local kind = vim.bo[buffer].buftype
  return vim.api.nvim_buf_is_loaded(buffer) and (kind == "" or kind == "acwrite")
end

function M.is_huge(buffer)
  return vim.api.nvim_buf_get_offset(buffer, vim.api.nvim_buf_line_count(buffer)) > MAX_BYTES
end

local function uri_of(buffer)
  local is_named = vim.api.nvim_buf_get_name(buffer) ~= ""
  return is_named and vim.uri_from_bufnr(buffer) or ("untitled:buffer-%d"):format(buffer)
end

local function text_of(lines, first, last)
  local text = first <= last and table.concat(lines, "\n", first, last) .. "\n" or ""
  -- To the server a lone CR would end a line.
  return (text:gsub("\r\n?", { ["\r"] = " " }))
end

--- One edit of whole lines that turns `old` into `new`.
local function difference(old, new)
  local head, tail, shorter = 0, 0, math.min(#old, #new)
  while head < shorter and old[head + 1] == new[head + 1] do
    head = head + 1
  end
  while head + tail < shorter and old[#old - tail] == new[#new - tail] do
    tail = tail + 1
  end
  return {
    range = {
      start = { line = head, character = 0 },
      ["end"] = { line = #old - tail, character = 0 },
    },
    text = text_of(new, head + 1, #new - tail),
  }
end

function M.close(buffer)
  local document = documents[buffer]
  documents[buffer] = nil
  if document and not document.client:is_stopped() then
    document.client:notify("textDocument/didClose", { textDocument = { uri = document.uri } })
  end
end

--- Brings the server's copy up to date.
---@return rest-lsp.Document
function M.send(client, buffer)
  local uri, language = uri_of(buffer), vim.bo[buffer].filetype
  local known, tick = documents[buffer], vim.b[buffer].changedtick
  if not (known and known.client == client and known.uri == uri and known.language == language) then
    M.close(buffer)
    local lines = vim.api.nvim_buf_get_lines(buffer, 0, -1, true)
    known = { client = client, uri = uri, language = language, lines = lines, version = tick }
    local text = text_of(lines, 1, #lines)
    client:notify("textDocument/didOpen", {
      textDocument = { uri = uri, languageId = language, version = tick, text = text },
    })
  elseif known.tick ~= tick then
    local lines = vim.api.nvim_buf_get_lines(buffer, 0, -1, true)
    local change = difference(known.lines, lines)
    if change.text ~= "" or #lines ~= #known.lines then -- :write also counts as a tick
      known.lines, known.version = lines, tick
      client:notify("textDocument/didChange", {
        textDocument = { uri = uri, version = tick },
        contentChanges = { change },
      })
    end
  end
  documents[buffer], known.tick = known, tick
  return known
end

--- The buffer that an edit from the server names, if it still has the text that the edit is for.
---@param identifier lsp.VersionedTextDocumentIdentifier
function M.buffer_at(identifier, client)
  for buffer, document in pairs(documents) do
    if document.uri == identifier.uri and vim.api.nvim_buf_is_loaded(buffer) then
      return M.send(client, buffer).version == identifier.version and buffer or nil
    end
  end
end

---@class rest-lsp.Edit in rows from 0 and bytes
---@field row integer
---@field column integer
---@field end_row integer
---@field end_column integer
---@field lines string[] the new text

---@param edit { range: lsp.Range, text?: string, newText?: string }
---@return rest-lsp.Edit
function M.edit_in(buffer, edit, client)
  local lines, text = documents[buffer].lines, edit.text or edit.newText
  local first, last = edit.range.start, edit.range["end"]
  -- To the server the last line has a line end too, which Neovim only implies.
  if last.line >= #lines then
    if first.character == 0 and first.line > 0 then
      first = { line = first.line - 1, character = #lines[first.line] } -- or beyond its end
      text = "\n" .. text
    end
    text = text:gsub("\n$", "")
  end
  local function place(position)
    local line = lines[position.line + 1]
    if not line then
      return #lines - 1, #lines[#lines]
    end
    return position.line, vim.str_byteindex(line, client.offset_encoding, position.character, false)
  end
  local result = { lines = vim.split(text, "\n") }
  result.row, result.column = place(first)
  result.end_row, result.end_column = place(last)
  return result
end

--- The `textDocument` and `position` of the cursor, once the server has the text around it.
function M.cursor_params(client)
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  params.textDocument.uri = M.send(client, vim.api.nvim_get_current_buf()).uri
  return params
end

function M.set_status(status)
  for _, document in pairs(documents) do
    if document.uri == status.uri then
      document.status = status
    end
  end
end

--- What the server last said of the current buffer.
function M.status(client)
  local document = documents[vim.api.nvim_get_current_buf()]
  return document and document.client == client and document.status or {}
end

return M
