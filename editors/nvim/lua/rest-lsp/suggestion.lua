-- Text arithmetic on one suggestion. Nothing here touches the editor.
local M = {}

---@class rest-lsp.Spot the cursor and the line around it
---@field buffer integer
---@field row integer from 0
---@field before string
---@field after string

---@class rest-lsp.Suggestion
---@field text string inserted at the cursor, with LF line ends
---@field dedent integer the bytes before the cursor that accepting rewrites, with less indentation
---@field replaced string the start of `after`, which accepting removes
---@field command? lsp.Command

--- An LSP item, restated from the cursor onwards. Nil if it would change code before it.
---@param spot rest-lsp.Spot
---@return rest-lsp.Suggestion?
function M.from_item(item, spot, encoding)
  local line, cursor = spot.before .. spot.after, #spot.before
  local first = vim.str_byteindex(line, encoding, item.range.start.character, false)
  local last = vim.str_byteindex(line, encoding, item.range["end"].character, false)
  local typed = line:sub(first + 1, cursor)
  local text = item.insertText:gsub("\r\n?", "\n")
  local kept = #typed
  while kept > 0 and not vim.startswith(text, typed:sub(1, kept)) do
    kept = kept - 1
  end
  local keeps_code = vim.startswith(vim.trim(text), vim.trim(typed))
  if first > cursor or last < cursor or (typed:find("%S", kept + 1) and not keeps_code) then
    return nil
  end
  text = text:sub(kept + 1)
  local replaced = line:sub(cursor + 1, last)
  -- What is replaced by itself can stay, and then most suggestions are plain insertions.
  if replaced ~= "" and vim.endswith(text, replaced) then
    text, replaced = text:sub(1, #text - #replaced), ""
  end
  if text ~= "" then
    return { text = text, dedent = #typed - kept, replaced = replaced, command = item.command }
  end
end

--- What is left once `typed` was inserted, or nil if that is nothing or `typed` departs from it.
---@return rest-lsp.Suggestion?
function M.advance(suggestion, typed)
  if #typed < #suggestion.text and vim.startswith(suggestion.text, typed) then
    local rest = suggestion.text:sub(#typed + 1)
    return vim.tbl_extend("force", suggestion, { text = rest, dedent = 0 })
  end
end

--- The start of `replaced` that inserting `piece` makes redundant: in `f(‸)`, taking `x):` out
--- of a longer suggestion brings its own bracket.
function M.superseded(suggestion, piece)
  local rest = suggestion.text:sub(#piece + 1)
  if rest == "" then
    return suggestion.replaced
  end
  local rest_of_line, gone, from = rest:match("[^\n]*"), "", 1
  for _, character in ipairs(vim.fn.split(suggestion.replaced, [[\zs]])) do
    local _, found = piece:find(character, from, true)
    if not found or rest_of_line:find(character, 1, true) then
      break
    end
    gone, from = gone .. character, found + 1
  end
  return gone
end

--- A run of one class of characters, as for `w`: scripts without spaces change class instead.
function M.first_word(text)
  local word, rest = text:match("^(%s*)([^\n]*)")
  local class = vim.fn.charclass(rest)
  for _, character in ipairs(vim.fn.split(rest, [[\zs]])) do
    if vim.fn.charclass(character) ~= class then
      break
    end
    word = word .. character
  end
  return word
end

function M.first_line(text)
  return text:match("^%s*[^\n]+") or text
end

return M
