-- What other language servers find wrong, for the server to make next edits of.
local M = {}

local MOST, MOST_FIXED, FIX_TIMEOUT_MS = 200, 3, 1000

local function recoded(buffer, position, from, to)
  local line = vim.api.nvim_buf_get_lines(buffer, position.line, position.line + 1, false)[1] or ""
  local bytes = vim.str_byteindex(line, from, position.character, false)
  return { line = position.line, character = vim.str_utfindex(line, to, bytes, false) }
end

local function range_in(buffer, range, from, to)
  local start, finish = range.start, range["end"]
  return { start = recoded(buffer, start, from, to), ["end"] = recoded(buffer, finish, from, to) }
end

--- Nil unless it edits this document and no other.
local function edits_of(action, uri)
  local edit = action.edit or {}
  local changes = vim.deepcopy(edit.changes or {})
  for _, change in ipairs(edit.documentChanges or {}) do
    changes[change.textDocument and change.textDocument.uri or "?"] = change.edits or {}
  end
  return vim.tbl_count(changes) == 1 and changes[uri] or nil
end

--- `ask` sends a request, and counts it until it is answered.
local function add_fixes(report, diagnostic, encoding, ask)
  local buffer, original = diagnostic.bufnr, vim.tbl_get(diagnostic, "user_data", "lsp")
  local filter = { bufnr = buffer, method = "textDocument/codeAction" }
  for _, client in ipairs(original and vim.lsp.get_clients(filter) or {}) do
    local function take(action)
      local edits = edits_of(action, report.uri)
      table.insert(report.fixes, edits and vim.tbl_map(function(edit)
        local range = range_in(buffer, edit.range, client.offset_encoding, encoding)
        return { range = range, newText = edit.newText }
      end, edits) or {})
    end
    local context = { diagnostics = { original }, only = { "quickfix" } }
    local document = { uri = report.uri }
    local params = { textDocument = document, range = original.range, context = context }
    ask(client, "textDocument/codeAction", params, function(actions)
      for _, action in ipairs(vim.list_slice(actions, 1, 10)) do
        if action.edit then
          take(action)
        elseif action.data and client:supports_method("codeAction/resolve") then
          ask(client, "codeAction/resolve", action, take)
        end
      end
    end)
  end
end

--- Calls back once: this buffer's first, with the fixes on the cursor's line.
function M.gather(encoding, callback)
  local buffer, row = vim.api.nvim_get_current_buf(), vim.fn.line(".") - 1
  local serious = { severity = { min = vim.diagnostic.severity.WARN } }
  local found = vim.diagnostic.get(buffer, serious)
  for _, other in ipairs(vim.diagnostic.get(nil, serious)) do
    if other.bufnr ~= buffer and vim.api.nvim_buf_is_valid(other.bufnr) then
      table.insert(found, other)
    end
  end

  local reports, waiting, fixed = {}, 1, 0
  local function finish()
    local once = callback
    callback = function() end
    once(reports)
  end
  local function one_less()
    waiting = waiting - 1
    if waiting == 0 then
      finish()
    end
  end
  local function ask(client, method, params, on_result)
    waiting = waiting + 1
    client:request(method, params, function(_, result)
      if result and vim.api.nvim_buf_is_loaded(buffer) then
        on_result(result)
      end
      one_less()
    end, buffer)
  end

  for index, it in ipairs(vim.list_slice(found, 1, MOST)) do
    local range = {
      start = { line = it.lnum, character = it.col },
      ["end"] = { line = it.end_lnum, character = it.end_col },
    }
    range = range_in(it.bufnr, range, "utf-8", encoding)
    local uri = vim.uri_from_bufnr(it.bufnr)
    reports[index] = { uri = uri, range = range, message = it.message, fixes = {} }
    if it.bufnr == buffer and it.lnum == row and fixed < MOST_FIXED then
      fixed = fixed + 1
      add_fixes(reports[index], it, encoding, ask)
    end
  end
  vim.defer_fn(finish, FIX_TIMEOUT_MS)
  one_less()
end

return M
