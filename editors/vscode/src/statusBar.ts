import * as vscode from "vscode";
import { isEnabled } from "./settings";

export const SCHEMES = ["file", "untitled", "vscode-notebook-cell"];

/** The `rest-lsp/status` notification. */
export interface Status {
  state: "loading" | "ready" | "off" | "error";
  message?: string;
  model?: string | null;
  percent?: number | null;
  latency_ms?: number | null;
  disabled_languages?: string[];
}

/** The `rest-lsp/documentStatus` notification. */
export interface DocumentStatus {
  uri: string;
  state: "on" | "off";
  message: string | null;
  disabled_by: string[];
}

const off = (message: string | null): Status => ({ state: "off", message: message ?? undefined });

const ICONS = {
  loading: "sync~spin",
  ready: "zap",
  working: "loading~spin",
  off: "circle-slash",
  error: "error",
};

export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Right);
  server: Status = { state: "loading" };
  private readonly documents = new Map<string, DocumentStatus>();
  private requestsOut = 0;

  constructor() {
    this.item.name = "rest-lsp";
    this.item.command = "rest-lsp.menu";
    this.render();
    this.item.show();
  }

  show(status: Status): void {
    this.server = status;
    this.render();
  }

  showDocument(status: DocumentStatus): void {
    this.documents.set(status.uri, status);
    this.render();
  }

  forgetDocuments(uri?: vscode.Uri): void {
    if (uri) {
      this.documents.delete(uri.toString());
    } else {
      this.documents.clear();
    }
    this.render();
  }

  get activeDocument(): DocumentStatus | undefined {
    return this.documents.get(String(vscode.window.activeTextEditor?.document.uri));
  }

  get isWorking(): boolean {
    return this.requestsOut > 0;
  }

  async whileWorking<T>(work: () => T): Promise<Awaited<T>> {
    this.requestsOut += 1;
    this.render();
    try {
      return await work();
    } finally {
      this.requestsOut -= 1;
      this.render();
    }
  }

  /** The status as it holds for the active editor. */
  private current(): Status {
    const scheme = vscode.window.activeTextEditor?.document.uri.scheme;
    if (!isEnabled()) {
      return off("Suggestions are turned off by the rest-lsp.enabled setting.");
    } else if (this.server.state === "error" || this.server.state === "off") {
      return this.server;
    } else if (scheme && !SCHEMES.includes(scheme)) {
      return off("Only files, untitled files and notebook cells get suggestions.");
    }
    return this.activeDocument?.state === "off" ? off(this.activeDocument.message) : this.server;
  }

  render(): void {
    const { state: settled, message, model, percent, latency_ms } = this.current();
    const state = settled === "ready" && this.isWorking ? "working" : settled;
    const progress = state === "loading" && typeof percent === "number" ? ` ${percent}%` : "";
    const details = [
      `rest-lsp: ${state}${progress}`,
      model && `Model: ${model}`,
      typeof latency_ms === "number" && `Latency: ${Math.round(latency_ms)} ms`,
      message,
      settled === "ready" && this.activeDocument?.message,
    ].filter(Boolean);
    this.item.text = `$(${ICONS[state]}) REST${progress}`;
    // A plain string, so that a model's name or a path is never read as Markdown.
    this.item.tooltip = details.join("\n");
    this.item.accessibilityInformation = { label: details.join(". ") };
    this.item.backgroundColor =
      state === "error" ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
  }

  dispose(): void {
    this.item.dispose();
  }
}
