-- :RestLsp
local config = require("rest-lsp.config")
local documents = require("rest-lsp.documents")
local inline = require("rest-lsp.inline")
local log = require("rest-lsp.log")
local next_edit = require("rest-lsp.next_edit")
local server = require("rest-lsp.server")
local status = require("rest-lsp.status")

local M = {}

local function complain(message)
  vim.notify("rest-lsp: " .. message, vim.log.levels.ERROR)
end

local function ask(method, params, on_reply)
  local client = server.client()
  if not client then
    return complain("no server is running. Open a file, or run :checkhealth rest-lsp.")
  end
  client:request(method, params, function(problem, reply)
    if problem then
      complain(problem.message)
    else
      on_reply(reply)
    end
  end)
end

local function open_scratch(lines, syntax)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  vim.api.nvim_open_win(buffer, true, { split = "below" })
  vim.bo[buffer].bufhidden = "wipe"
  vim.bo[buffer].modifiable = false
  vim.bo[buffer].syntax = syntax
end

--- The list in force, and its entries that turn `filetype` off. The server's list counts the
--- settings file too, and it knows which names mean the current buffer's language.
local function disabled_languages(filetype)
  local reported = (server.status() or {}).disabled_languages
  local all = config.settings.disabled_languages or reported or {}
  local names = filetype == vim.bo.filetype and documents.status(server.client()).disabled_by or {}
  return all, vim.tbl_filter(function(name)
    return name == filetype or vim.list_contains(names, name)
  end, all)
end

local function switch(enabled, filetype)
  if filetype then
    local all, matching = disabled_languages(filetype)
    local others = vim.tbl_filter(function(name)
      return not vim.list_contains(matching, name)
    end, all)
    config.settings.disabled_languages = vim.list_extend(others, enabled and {} or { filetype })
  else
    config.settings.enabled = enabled
  end
  server.send_settings()
  -- What shows, or that nothing does, was decided under the old settings.
  inline.clear()
  next_edit.clear()
  local scope = filetype and " for " .. filetype or ""
  vim.notify("rest-lsp: " .. (enabled and "on" or "off") .. scope)
end

local commands = { status = status.show, restart = server.restart }

function commands.enable(filetype)
  switch(true, filetype)
end

function commands.disable(filetype)
  switch(false, filetype)
end

function commands.toggle(filetype)
  if filetype then
    local _, matching = disabled_languages(filetype)
    switch(#matching > 0, filetype)
  elseif config.settings.enabled == nil then
    switch((server.status() or {}).state == "off")
  else
    switch(not config.settings.enabled)
  end
end

function commands.reindex()
  ask("workspace/executeCommand", { command = "rest-lsp.reindex" }, function()
    vim.notify("rest-lsp: re-indexing")
  end)
end

function commands.log()
  open_scratch(log.lines(), "")
  vim.cmd("$")
end

function commands.explain()
  local client = server.active_client()
  local params = client and documents.cursor_params(client) or vim.empty_dict()
  ask("rest-lsp/explain", params, function(explanation)
    open_scratch(vim.split(explanation.text, "\n"), "")
  end)
end

function commands.statistics()
  ask("rest-lsp/statistics", vim.empty_dict(), function(statistics)
    local json = vim.json.encode(statistics, { indent = "  ", sort_keys = true })
    ask("rest-lsp/usage", vim.empty_dict(), function(usage)
      open_scratch(vim.split(("%s\n%s"):format(usage.text, json), "\n"), "text")
    end)
  end)
end

local TAKES_FILETYPE = { enable = true, disable = true, toggle = true }

local function names()
  return vim.fn.sort(vim.tbl_keys(commands))
end

local function run(call)
  local name, filetype = call.fargs[1] or "status", call.fargs[2]
  if not commands[name] then
    complain(("unknown command `%s`. Use one of: %s."):format(name, table.concat(names(), ", ")))
  elseif #call.fargs > (TAKES_FILETYPE[name] and 2 or 1) then
    complain(("too many arguments for `%s`. See :help :RestLsp."):format(name))
  else
    commands[name](filetype)
  end
end

local function complete(typed, line)
  local name = line:match("^%S+%s+(%S+)%s")
  if name then
    return TAKES_FILETYPE[name] and vim.fn.getcompletion(typed, "filetype") or {}
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, typed)
  end, names())
end

function M.register()
  local options = { nargs = "*", complete = complete, desc = "Control rest-lsp" }
  vim.api.nvim_create_user_command("RestLsp", run, options)
end

return M
