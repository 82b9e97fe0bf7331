import * as vscode from "vscode";
import { chosenInterpreter } from "./interpreter";

export const SECTION = "rest-lsp";

/** Sets a key for the `when` clauses of package.json. */
export const setContext = (name: string, value: boolean): void =>
  void vscode.commands.executeCommand("setContext", `${SECTION}.${name}`, value);

const configuration = () => vscode.workspace.getConfiguration(SECTION);

/**
 * What the user set and nothing else, so that the server's own settings file still counts.
 * A workspace has no say in settings of `machine` scope, such as the model.
 */
export function serverSettings(manifest: Manifest): Record<string, unknown> {
  const settings: Record<string, unknown> = { python_environment: chosenInterpreter() };
  for (const [key, { scope }] of Object.entries(manifest.contributes.configuration.properties)) {
    const name = key.slice(SECTION.length + 1);
    const values = configuration().inspect(name);
    const value = (scope === "machine" ? undefined : values?.workspaceValue) ?? values?.globalValue;
    if (name !== "path" && value !== undefined && value !== null) {
      settings[name] = value;
    }
  }
  return settings;
}

export interface Manifest {
  contributes: { configuration: { properties: Record<string, { scope: string }> } };
}

export const serverPath = (): string =>
  configuration().inspect<string>("path")?.globalValue || "rest-lsp";

export const isEnabled = (): boolean => configuration().get("enabled") !== false;

export function disabledLanguages(): string[] | undefined {
  const values = configuration().inspect("disabled_languages");
  const languages = values?.workspaceValue ?? values?.globalValue;
  return Array.isArray(languages) ? languages : undefined;
}

/** Writes to the workspace only if it has a value already, which would hide the user's. */
export function update(name: string, value: unknown): Thenable<void> {
  const inWorkspace = configuration().inspect(name)?.workspaceValue !== undefined;
  return configuration().update(name, value, !inWorkspace);
}

/** `path` has machine scope, so a remote window lists it only among the remote settings. */
export function open(name: string): Thenable<unknown> {
  const command = vscode.env.remoteName ? "openRemoteSettings" : "openSettings";
  const query = `@id:${SECTION}.${name}`;
  return vscode.commands.executeCommand(`workbench.action.${command}`, { query });
}
