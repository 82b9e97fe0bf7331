import * as vscode from "vscode";
import * as settings from "./settings";
import type { StatusBar } from "./statusBar";

/** What a toggle command would change. The server's word counts: it also reads settings.toml. */
export interface Switch {
  isOn: boolean;
  flip(): Thenable<void>;
}

export function mainSwitch(statusBar: StatusBar): Switch {
  const isOn = settings.isEnabled() && statusBar.server.state !== "off";
  return { isOn, flip: () => settings.update("enabled", !isOn) };
}

export function languageSwitch(statusBar: StatusBar): (Switch & { language: string }) | undefined {
  const language = vscode.window.activeTextEditor?.document.languageId;
  if (!language) {
    return undefined;
  }
  const disabled = settings.disabledLanguages() ?? statusBar.server.disabled_languages ?? [];
  const names = [language, ...(statusBar.activeDocument?.disabled_by ?? [])];
  const others = disabled.filter((name) => !names.includes(name));
  const isOn = others.length === disabled.length;
  const flip = () => settings.update("disabled_languages", isOn ? [...others, language] : others);
  return { language, isOn, flip };
}
