-- What the plugin and its server did in this session.
local M = {}

local MAX_LINES = 2000
local STDERR_BYTES = 64 * 1024

local lines = {} ---@type string[]

function M.write(message)
  vim.list_extend(lines, vim.split(os.date("%H:%M:%S ") .. message, "\n", { trimempty = true }))
  if #lines > MAX_LINES then
    lines = vim.list_slice(lines, #lines - MAX_LINES / 2)
  end
end

--- Neovim puts a server's stderr in a log that all servers and sessions share.
---@return fun() copy writes here what `program` has printed since
function M.follow_stderr(program)
  local path = vim.lsp.log.get_filename()
  local start = math.max(vim.fn.getfsize(path), 0)
  return function()
    local file = io.open(path)
    if file then
      file:seek("set", math.max(start, file:seek("end") - STDERR_BYTES))
      for line in file:lines() do
        local printed = line:find(program, 1, true) and line:match('"stderr"%s+.(.*).$')
        if printed then
          M.write((printed:gsub("\\n", "\n")))
        end
      end
      file:close()
    end
  end
end

function M.lines()
  return lines
end

return M
