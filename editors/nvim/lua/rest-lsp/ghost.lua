-- Draws a suggestion as the text would look once accepted, with none of it out of sight.
local M = {}

local namespace = vim.api.nvim_create_namespace("rest-lsp")

local function expand_tabs(text, column)
  local tabstop, result = vim.bo.tabstop, ""
  for run, tab in text:gmatch("([^\t]*)(\t?)") do
    result = result .. run
    if tab ~= "" then
      result = result .. (" "):rep(tabstop - (column + vim.fn.strwidth(result)) % tabstop)
    end
  end
  return result
end

--- Neovim cuts virtual lines off at the window's edge, so they are broken here.
---@param lines string[][][] each a list of { text, highlight }
---@param room integer the cells left on the first row
local function wrap(lines, room, width)
  local rows = {}
  for _, chunks in ipairs(lines) do
    table.insert(rows, {})
    for _, chunk in ipairs(chunks) do
      local piece = { "", chunk[2] }
      table.insert(rows[#rows], piece)
      local fits = vim.fn.strwidth(chunk[1]) <= room
      for _, part in ipairs(fits and { chunk[1] } or vim.fn.split(chunk[1], [[\zs]])) do
        local cells = vim.fn.strwidth(part)
        if cells > room then
          piece, room = { "", chunk[2] }, width
          table.insert(rows, { piece })
        end
        piece[1], room = piece[1] .. part, room - cells
      end
    end
    room = width
  end
  return rows
end

function M.virtual_lines(texts, highlight)
  local window = vim.fn.getwininfo(vim.fn.win_getid())[1]
  local lines = vim.tbl_map(function(text)
    return { { expand_tabs(text, 0), highlight } }
  end, texts)
  return wrap(lines, window.width - window.textoff, window.width - window.textoff)
end

--- Scrolls, if the window ends too soon below the cursor.
local function make_room(rows)
  local missing = vim.fn.winline() + rows - vim.fn.winheight(0)
  if missing > 0 then
    vim.fn.winrestview({ topline = math.min(vim.fn.line("w0") + missing, vim.fn.line(".")) })
  end
end

---@param spot rest-lsp.Spot
---@param suggestion rest-lsp.Suggestion
---@param counter? string such as "(2/3)"
function M.draw(spot, suggestion, counter)
  M.erase(spot.buffer) -- the last drawing would count in the cursor's place on the screen
  local start = #spot.before - suggestion.dedent
  local column = vim.fn.strdisplaywidth(spot.before:sub(1, start))
  local lines = {}
  for index, line in ipairs(vim.split(suggestion.text, "\n")) do
    lines[index] = { { expand_tabs(line, index == 1 and column or 0), "RestLspSuggestion" } }
  end
  local window = vim.fn.getwininfo(vim.fn.win_getid())[1]
  local dedent_cells = vim.fn.strdisplaywidth(spot.before) - column
  local room = window.width - vim.fn.wincol() + 1 + dedent_cells
  local first_cells = vim.fn.strwidth(lines[1][1][1])
  local breaks = #lines > 1 or (first_cells > room and not vim.wo.wrap)
  -- Real text cannot be moved to a virtual line or hidden, so it is painted over and drawn again.
  local covers = suggestion.dedent > 0 or suggestion.replaced ~= "" or (breaks and spot.after ~= "")
  if covers then
    table.insert(lines[#lines], { expand_tabs(spot.after:sub(#suggestion.replaced + 1), 0) })
  end
  if counter then
    table.insert(lines[#lines], { " " .. counter, "RestLspCounter" })
  end
  local rows = lines
  if covers or breaks then
    rows = wrap(lines, room, window.width - window.textoff)
  end
  if covers then
    local width = vim.fn.strdisplaywidth(spot.before .. spot.after) - column
    table.insert(rows[1], { (" "):rep(width) })
  end
  make_room(#rows - 1)
  vim.api.nvim_buf_set_extmark(spot.buffer, namespace, spot.row, start, {
    id = 1,
    virt_text = rows[1],
    virt_text_pos = covers and "overlay" or "inline",
    virt_lines = vim.list_slice(rows, 2),
    hl_mode = covers and "replace" or "combine",
  })
end

function M.erase(buffer)
  if vim.api.nvim_buf_is_valid(buffer) then
    vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  end
end

function M.define_highlights()
  vim.api.nvim_set_hl(0, "RestLspSuggestion", { link = "ComplHint", default = true })
  vim.api.nvim_set_hl(0, "RestLspCounter", { link = "ComplHintMore", default = true })
end

return M
