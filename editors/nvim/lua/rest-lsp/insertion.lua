-- Changes the text for an accept, as an undo step of its own.
local M = {}

local waiting = {} ---@type function[]

local function count_characters(text)
  return vim.fn.strchars(text, true)
end

local function end_undo_step()
  vim.go.undolevels = vim.go.undolevels
end

--- Inserts `text` in place of `before` and `after`, which border the cursor, in ways that Neovim
--- records, so that `.` repeats them with the typed keys.
---@param on_done function
function M.replace(before, after, text, on_done)
  local function finish()
    vim.api.nvim_paste(text, false, -1)
    on_done()
  end
  end_undo_step()
  -- A deletion is recorded only as keys. What <BS> deletes depends on the user's options.
  local keys = (vim.fn.pumvisible() == 1 and "<C-x><C-z>" or "")
    .. ("<C-g>U<Left>"):rep(count_characters(before))
    .. ("<Del>"):rep(count_characters(before .. after))
  if keys == "" then
    return finish()
  end
  table.insert(waiting, finish)
  keys = keys .. "<Cmd>lua require('rest-lsp.insertion').resume()<CR>"
  vim.api.nvim_feedkeys(vim.keycode(keys), "in", false)
end

function M.resume()
  table.remove(waiting)()
end

---@param edit rest-lsp.Edit
function M.apply(buffer, edit)
  local row, end_row = edit.row, edit.end_row
  vim.api.nvim_buf_set_text(buffer, row, edit.column, end_row, edit.end_column, edit.lines)
end

---@param edit rest-lsp.Edit
function M.apply_as_undo_step(edit)
  end_undo_step()
  M.apply(0, edit)
  end_undo_step()
end

--- Leaves the cursor at the end of the new text, and where it was in the jump list.
---@param edit rest-lsp.Edit
function M.go_and_apply(edit)
  local lines, is_typing = edit.lines, vim.fn.mode() == "i"
  local count = #lines > 1 and lines[#lines] == "" and #lines - 1 or #lines
  local line, column = edit.row + count, (count == 1 and edit.column or 0) + #lines[count]
  vim.cmd("normal! m'")
  M.apply_as_undo_step(edit)
  vim.cmd(("silent! %dfoldopen!"):format(line))
  vim.api.nvim_win_set_cursor(0, { line, is_typing and column or math.max(column - 1, 0) })
end

return M
