-- Keys are borrowed while a suggestion shows and then given back. At any other time nothing of
-- ours is mapped, so a key does whatever the user or another plugin made it do.
local config = require("rest-lsp.config")

local M = {}

---@class rest-lsp.Loan
---@field borrower table<string, fun(): boolean> actions; each says if it had something to act on
---@field buffer integer
---@field mode string
---@field asked table<string, string|false>
---@field keys table<string, { ours: function, theirs: table }>
local loan ---@type rest-lsp.Loan?

local function mapping(key, mode)
  return vim.fn.maparg(key, mode, false, true)
end

--- A macro would replay the accept key without the suggestion.
function M.in_macro()
  return vim.fn.reg_recording() ~= "" or vim.fn.reg_executing() ~= ""
end

function M.give_back(borrower)
  local ended = loan
  if not ended or ended.borrower ~= borrower then
    return
  end
  loan = nil
  if not vim.api.nvim_buf_is_valid(ended.buffer) then
    return
  end
  vim.api.nvim_buf_call(ended.buffer, function()
    for key, owners in pairs(ended.keys) do
      if mapping(key, ended.mode).callback == owners.ours then
        vim.keymap.del(ended.mode, key, { buffer = true })
        if owners.theirs.buffer == 1 then
          vim.fn.mapset(ended.mode, false, owners.theirs)
        end
      end
    end
  end)
end

--- Ends any other loan.
---@param keys table<string, string|false> by the name of the borrower's action
function M.borrow(borrower, mode, keys)
  local is_theirs = loan and loan.borrower == borrower and loan.mode == mode
  if is_theirs and vim.deep_equal(loan.asked, keys) then
    return
  end
  M.give_back(loan and loan.borrower)
  loan = { borrower = borrower, buffer = vim.api.nvim_get_current_buf(), mode = mode, keys = {} }
  loan.asked = keys
  for name, key in pairs(keys) do
    if key and not loan.keys[key] then
      local function ours()
        -- A plugin that mapped the key during a loan keeps this as its fallback: never call back.
        local is_fallback = mapping(key, mode).callback ~= ours
        -- Keys typed in a burst arrive before any event says that the suggestion is stale.
        if not borrower[name]() then
          M.give_back(borrower)
          vim.api.nvim_feedkeys(vim.keycode(key), is_fallback and "in" or "im", false)
        end
      end
      loan.keys[key] = { ours = ours, theirs = mapping(key, mode) }
      vim.keymap.set(mode, key, ours, { buffer = true, nowait = true, desc = "rest-lsp: " .. name })
    end
  end
end

--- The trigger is needed when nothing shows, so it is mapped for good, if the key is free.
function M.map_trigger(trigger)
  for _, old in ipairs(vim.api.nvim_get_keymap("i")) do
    if old.callback == trigger then
      vim.keymap.del("i", old.lhs)
    end
  end
  local key = config.keys.trigger
  if key and vim.tbl_isempty(mapping(key, "i")) then
    vim.keymap.set("i", key, trigger, { desc = "rest-lsp: trigger" })
  end
end

return M
