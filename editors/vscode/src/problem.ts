import * as vscode from "vscode";

const LINKS = "[Open Setting](command:rest-lsp.openSetting) [Show Log](command:rest-lsp.showLog)";

/** A notification turns `[text](command:...)` into a link, and a file can have such a name. */
export const asPlainText = (message: string) => message.replaceAll("](", "] (");

/** At most one error on screen. Of all notifications, only one of progress can be taken back. */
export class ProblemNotification {
  private shown?: { message: string; close: () => void };

  show(message: string): void {
    if (message === this.shown?.message) {
      return;
    }
    this.clear();
    const closed = new Promise<void>((close) => {
      this.shown = { message, close };
    });
    const title = `rest-lsp: ${asPlainText(message)} ${LINKS}`;
    const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
    void vscode.window.withProgress(options, (progress) => {
      progress.report({ increment: 100 }); // stills the bar
      return closed;
    });
  }

  clear(): void {
    this.shown?.close();
    this.shown = undefined;
  }
}
