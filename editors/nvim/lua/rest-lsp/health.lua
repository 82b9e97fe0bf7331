-- :checkhealth rest-lsp
local M = {}

local VERSION_TIMEOUT_MS = 30000

local function check_executable(server)
  local executable = server.executable()
  if not executable then
    local name = require("rest-lsp.config").path
    return vim.health.error(("`%s` was not found"):format(name), server.INSTALL_HINT)
  end
  local result = vim.system({ executable, "--version" }, { text = true }):wait(VERSION_TIMEOUT_MS)
  if result.code == 0 then
    vim.health.ok(("%s: %s"):format(executable, vim.trim(result.stdout)))
  else
    local cause = ("%s does not run: %s"):format(executable, vim.trim(result.stderr))
    vim.health.error(cause, server.INSTALL_HINT)
  end
end

local function check_server(status)
  if not status then
    return vim.health.info("No server is running. One starts when a file is opened.")
  end
  local report = status.state == "error" and vim.health.error or vim.health.ok
  report(require("rest-lsp.status").details(status))
end

function M.check()
  vim.health.start("rest-lsp")
  if vim.fn.has("nvim-0.12") == 0 then
    return vim.health.error("rest-lsp needs Neovim 0.12 or newer")
  end
  if vim.fn.exists(":RestLsp") ~= 2 then
    vim.health.warn("setup() has not run", 'Call require("rest-lsp").setup().')
  end
  local server = require("rest-lsp.server")
  check_executable(server)
  check_server(server.status())
  vim.health.info("`rest-lsp doctor` checks the model, the hardware and the indexes.")
end

return M
