-- The options given to setup(), as changed since by :RestLsp.
local M = { path = "rest-lsp", settings = {}, keys = {} }

local DEFAULT_KEYS = {
  accept = "<Tab>",
  accept_word = "<M-Right>",
  accept_line = "<M-C-Right>",
  next = "<M-]>",
  previous = "<M-[>",
  dismiss = "<C-]>",
  trigger = "<M-\\>",
  accept_edit = "<Tab>",
  dismiss_edit = "<Esc>",
}

local OPTION_TYPES = {
  path = "string",
  settings = "table",
  keys = "table",
  beside_menu = "boolean",
}

---@return string? problem
local function check(options)
  if type(options) ~= "table" then
    return "setup() takes a table."
  end
  for name, value in pairs(options) do
    if not OPTION_TYPES[name] then
      local known = "path, settings, keys and beside_menu"
      return ("unknown option `%s`. The options are %s."):format(name, known)
    elseif type(value) ~= OPTION_TYPES[name] and not (name == "keys" and value == false) then
      return ("`%s` must be a %s."):format(name, OPTION_TYPES[name])
    end
  end
  for action, key in pairs(options.keys or {}) do
    if not DEFAULT_KEYS[action] then
      return ("unknown action `keys.%s`."):format(action)
    elseif key ~= false and (type(key) ~= "string" or key == "") then
      return ("`keys.%s` must be a key or false."):format(action)
    end
  end
  if not vim.islist((options.settings or {}).disabled_languages or {}) then
    return "`settings.disabled_languages` must be a list of filetypes."
  end
end

---@return string? problem
function M.load(options)
  local problem = check(options)
  if problem then
    return problem
  end
  M.path = options.path or "rest-lsp"
  M.beside_menu = options.beside_menu
  M.settings = vim.deepcopy(options.settings or {})
  M.keys = options.keys == false and {} or vim.tbl_extend("force", DEFAULT_KEYS, options.keys or {})
end

function M.keys_for(actions)
  return vim.iter(actions):fold({}, function(keys, action)
    keys[action] = M.keys[action]
    return keys
  end)
end

--- The one that the user has chosen for a server such as pyright.
function M.interpreter()
  return vim.iter(vim.lsp.get_clients()):fold(nil, function(found, client)
    return found or vim.tbl_get(client.settings or {}, "python", "pythonPath")
  end)
end

--- The settings as a JSON object; Lua's empty table would be sent as a list.
function M.server_settings()
  local settings = vim.tbl_extend("keep", M.settings, { python_environment = M.interpreter() })
  return next(settings) and vim.deepcopy(settings) or vim.empty_dict()
end

return M
