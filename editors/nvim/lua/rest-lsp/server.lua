-- Starts one `rest-lsp serve`, and again after a crash. The server finds each file's project.
local config = require("rest-lsp.config")
local documents = require("rest-lsp.documents")
local insertion = require("rest-lsp.insertion")
local log = require("rest-lsp.log")

local M = {}

M.INSTALL_HINT = "Run `pipx install .` in a clone of the rest-lsp repository, "
  .. "or give its path to setup()."

local MAX_CRASHES = 3
local CRASH_MEMORY_MS = 3 * 60 * 1000
local STOP_TIMEOUT_MS = 2000

local client_id ---@type integer? from the start of its process
local status ---@type table? the last `rest-lsp/status`, or why there is no server
local crash_times = {} ---@type integer[]

function M.announce_status()
  vim.api.nvim_exec_autocmds("User", { pattern = "RestLspStatus", modeline = false })
  vim.cmd.redrawstatus()
end

local function fail(message)
  status = { state = "error", message = message }
  log.write(message)
  -- An error message raised inside an autocommand would abort the :edit that caused it.
  vim.schedule(function()
    vim.notify("rest-lsp: " .. message, vim.log.levels.ERROR)
    M.announce_status()
  end)
end

---@return string? path absolute
function M.executable()
  local path = vim.fn.exepath(vim.fs.normalize(config.path))
  if path == "" and config.path == "rest-lsp" then
    path = vim.fn.exepath(vim.fs.normalize("~/.local/bin/rest-lsp")) -- where pipx and uv install
  end
  return path ~= "" and vim.fs.abspath(path) or nil
end

---@return vim.lsp.Client? client once it has answered `initialize`
function M.client()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  return client and client.initialized and not client:is_stopped() and client or nil
end

---@return table? status shaped like `rest-lsp/status`; nil until a buffer needs a server
function M.status()
  return status
end

local function is_wanted(buffer)
  return documents.is_text(buffer)
    and not documents.is_huge(buffer)
    and config.settings.enabled ~= false
end

--- The client, if it should be asked about the current buffer.
function M.active_client()
  return is_wanted(0) and M.client() or nil
end

---@param command lsp.Command one of the server's
function M.run(client, command)
  local params = { command = command.command, arguments = command.arguments }
  client:request("workspace/executeCommand", params, function() end)
end

local function without_nulls(object)
  return vim.tbl_map(function(value)
    return value ~= vim.NIL and value or nil
  end, object)
end

local handlers = vim.tbl_map(function(handle)
  return function(_, params, context)
    if context.client_id == client_id then
      handle(without_nulls(params))
    end
  end
end, {
  ["rest-lsp/status"] = function(params)
    status = params
    M.announce_status()
  end,
  ["rest-lsp/documentStatus"] = function(params)
    documents.set_status(params)
    M.announce_status()
  end,
  ["window/logMessage"] = function(params)
    log.write(params.message)
  end,
  -- Neovim's own handler would put the server's name before a message that starts with it.
  ["window/showMessage"] = function(params)
    local levels = { vim.log.levels.ERROR, vim.log.levels.WARN, vim.log.levels.INFO }
    vim.notify(params.message, levels[params.type] or vim.log.levels.INFO)
  end,
})

-- Neovim's own handler knows the versions only of buffers that it syncs itself.
handlers["workspace/applyEdit"] = function(_, params, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  local change = params.edit.documentChanges[1]
  local buffer = documents.buffer_at(change.textDocument, client)
  if not (buffer and vim.bo[buffer].modifiable) then
    return { applied = false }
  end
  local edits = vim.tbl_map(function(edit)
    return documents.edit_in(buffer, edit, client)
  end, change.edits)
  for edit in vim.iter(edits):rev() do -- they come in the text's order
    insertion.apply(buffer, edit)
  end
  return { applied = true }
end

local function on_crash()
  local now = vim.uv.now()
  crash_times = vim.tbl_filter(function(time)
    return now - time < CRASH_MEMORY_MS
  end, crash_times)
  table.insert(crash_times, now)
  if #crash_times <= MAX_CRASHES then
    M.share_all()
  else
    fail("the server keeps crashing. See :RestLsp log, then run :RestLsp restart.")
  end
end

local function start()
  local executable = M.executable()
  if not executable then
    return fail(("`%s` was not found. %s"):format(config.path, M.INSTALL_HINT))
  end
  log.write(("Starting %s serve"):format(executable))
  local copy_stderr, has_answered = log.follow_stderr(executable), false
  status = { state = "loading", message = ("Waiting for %s to answer"):format(executable) }
  client_id = vim.lsp.start({
    name = "rest-lsp",
    cmd = { executable, "serve" },
    -- A model's name is also tried as a folder, which must never be one in the project.
    cmd_cwd = vim.uv.os_homedir(),
    init_options = config.server_settings(),
    capabilities = { workspace = { workspaceEdit = { documentChanges = true } } },
    handlers = handlers,
    on_init = function()
      has_answered = true
      vim.schedule(M.send_settings) -- they may have changed meanwhile
    end,
    on_exit = vim.schedule_wrap(function(code, signal, id)
      if id ~= client_id or vim.v.exiting ~= vim.NIL then
        return
      end
      client_id, status = nil, nil
      copy_stderr()
      log.write(("The server ended with code %d and signal %d"):format(code, signal))
      if not has_answered and signal == 0 then
        fail(("%s ended without answering. See :RestLsp log."):format(executable))
      elseif (code ~= 0 or signal ~= 0) and signal ~= vim.uv.constants.SIGTERM then
        on_crash()
      end
      M.announce_status()
    end),
  }, {
    attach = false,
    silent = true,
    reuse_client = function()
      return false
    end,
  })
  if not client_id then
    return fail(("%s does not run. %s"):format(executable, M.INSTALL_HINT))
  end
  vim.schedule(M.announce_status)
end

--- A bare `nvim`, or a commit message that gets no suggestions, should not load a model.
local function is_worth_a_server(buffer)
  local is_typed_in = buffer == vim.api.nvim_get_current_buf() and vim.fn.mode() == "i"
  return (vim.api.nvim_buf_get_name(buffer) ~= "" or is_typed_in)
    and not vim.list_contains(config.settings.disabled_languages or {}, vim.bo[buffer].filetype)
end

--- Gives the server a buffer's text, or starts a server for it.
function M.share(buffer)
  local client = M.client()
  if not (vim.api.nvim_buf_is_valid(buffer) and is_wanted(buffer)) then
    documents.close(buffer)
  elseif client then
    documents.send(client, buffer)
  elseif not status and is_worth_a_server(buffer) then
    start()
  end
end

function M.share_all()
  vim.iter(vim.api.nvim_list_bufs()):each(M.share)
end

function M.restart()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  client_id, status, crash_times = nil, nil, {}
  if client then
    client:stop(STOP_TIMEOUT_MS)
  end
  M.share_all()
end

function M.send_settings()
  local client = M.client()
  if client then
    local settings = { ["rest-lsp"] = config.server_settings() }
    client:notify("workspace/didChangeConfiguration", { settings = settings })
  end
  M.share_all()
  M.announce_status()
end

function M.follow_interpreter()
  if config.interpreter() then
    M.send_settings()
  end
end

return M
