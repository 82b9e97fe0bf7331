-- Draws a next edit in place: the old text struck out, and the new text after it.
local ghost = require("rest-lsp.ghost")

local M = {}

local namespace = vim.api.nvim_create_namespace("rest-lsp.edit")
local marked ---@type integer? the buffer that has the marks

local function mark(row, column, options)
  vim.api.nvim_buf_set_extmark(0, namespace, row, column, options)
end

local function is_in_sight(row)
  local line = row + 1
  return vim.fn.line("w0") <= line and line <= vim.fn.line("w$") and vim.fn.foldclosed(line) == -1
end

---@param edit rest-lsp.Edit
local function in_words(edit)
  local function one_line(lines)
    return (vim.trim(table.concat(lines, " ")):gsub("%s+", " "))
  end
  local old = vim.api.nvim_buf_get_text(0, edit.row, edit.column, edit.end_row, edit.end_column, {})
  local before, after = one_line(old), one_line(edit.lines)
  if before ~= "" and after ~= "" then
    return before .. " → " .. after
  end
  return before ~= "" and "delete " .. before or "add " .. after
end

---@param edit rest-lsp.Edit
local function draw_new_text(edit)
  local lines, row = edit.lines, edit.end_row
  local adds_whole_lines = #lines > 1 and lines[#lines] == "" and edit.end_column == 0
  if adds_whole_lines then
    local rows = ghost.virtual_lines(vim.list_slice(lines, 1, #lines - 1), "RestLspEditNew")
    mark(row, 0, { virt_lines = rows, virt_lines_above = true })
    if row + 1 == vim.fn.line("w0") then -- lines above the window's first are scrolled away
      vim.fn.winrestview({ topfill = #rows })
    end
  else
    mark(row, edit.end_column, {
      virt_text = { { lines[1], "RestLspEditNew" } },
      virt_text_pos = "inline",
      virt_lines = ghost.virtual_lines(vim.list_slice(lines, 2), "RestLspEditNew"),
    })
  end
end

---@param edit rest-lsp.Edit
---@param key string that accepts it
function M.draw(edit, key)
  M.erase()
  marked = vim.api.nvim_get_current_buf()
  local old = { end_row = edit.end_row, end_col = edit.end_column, hl_group = "RestLspEditOld" }
  mark(edit.row, edit.column, old)
  draw_new_text(edit)
  if is_in_sight(edit.row) and is_in_sight(edit.end_row) then
    mark(edit.row, 0, { virt_text = { { key, "RestLspCounter" } } })
  else
    local hint = ("%s: line %d, %s"):format(key, edit.row + 1, in_words(edit))
    mark(vim.fn.line(".") - 1, 0, { virt_text = { { hint, "RestLspCounter" } } })
  end
end

function M.point_to(file, row, key)
  M.erase()
  marked = vim.api.nvim_get_current_buf()
  local hint = ("%s: go to %s:%d"):format(key, vim.fn.fnamemodify(file, ":~:."), row + 1)
  mark(vim.fn.line(".") - 1, 0, { virt_text = { { hint, "RestLspCounter" } } })
end

function M.erase()
  if marked and vim.api.nvim_buf_is_valid(marked) then
    vim.api.nvim_buf_clear_namespace(marked, namespace, 0, -1)
  end
  marked = nil
end

function M.define_highlights()
  local old = vim.api.nvim_get_hl(0, { name = "Removed", link = false })
  old.strikethrough, old.default = true, true
  old.cterm = { strikethrough = true }
  vim.api.nvim_set_hl(0, "RestLspEditOld", old)
  vim.api.nvim_set_hl(0, "RestLspEditNew", { link = "DiffAdd", default = true })
end

return M
