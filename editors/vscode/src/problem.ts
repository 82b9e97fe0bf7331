import * as vscode from "vscode";

const BUTTONS = { "Open Setting": "rest-lsp.openSetting", "Show Log": "rest-lsp.showLog" };

/** A notification turns `[text](command:...)` into a link, and a file can have such a name. */
export const asPlainText = (message: string) => message.replaceAll("](", "] (");

/** Tells of each error once, for as long as it lasts. */
export class ProblemNotification {
  private told?: string;

  async show(message: string): Promise<void> {
    if (message !== this.told) {
      this.told = message;
      const buttons = Object.keys(BUTTONS) as (keyof typeof BUTTONS)[];
      const text = `rest-lsp: ${asPlainText(message)}`;
      const choice = await vscode.window.showErrorMessage(text, ...buttons);
      if (choice) {
        await vscode.commands.executeCommand(BUTTONS[choice]);
      }
    }
  }

  clear(): void {
    this.told = undefined;
  }
}
