// What the server knows of this tab's sandbox.
import type { Mode } from "shellvet";
import { ref, shallowRef, watch } from "vue";

import type { SessionState } from "../server/app.js";
import { load, save, stored } from "./stored.js";

export const MODES: Record<Mode, string> = {
  default: "Everything asks.",
  plan: "Reads ask. Changes are denied.",
  auto: "Reads run. Changes are denied.",
  workspace: "Reads and workspace changes run.",
  yolo: "Everything runs that no rule denies.",
};

/** A duplicated tab starts with a copy of the other's storage, but must not share its sandbox. */
export const id = (!load("isOpen") && load<string>("id")) || crypto.randomUUID();
save("id", id);
addEventListener("pageshow", () => save("isOpen", true));
addEventListener("pagehide", () => save("isOpen", false));

export const mode = stored<Mode>("mode", "default");
export const state = shallowRef<SessionState>();
export const instance = stored("instance", "");
export const failure = ref("");
export const notice = ref("");

export async function post<Reply>(route: string, body: object = {}): Promise<Reply> {
  const response = await fetch(`/api/${route}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ id, ...body }),
  }).catch(() => {
    throw new Error("The demo's server can't be reached.");
  });
  const reply = (await response.json()) as Reply & { error: string };
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

export function report(error: unknown): void {
  failure.value = (error as Error).message;
}

let refreshed = Promise.resolve();

/** One at a time, so that the last mode chosen is the last that the server hears. */
export function refresh(): Promise<void> {
  async function fetchState(): Promise<void> {
    state.value = await post<SessionState>("session", { mode: mode.value });
    failure.value = "";
    if (instance.value && instance.value !== state.value.instance) {
      notice.value =
        "This chat has a new sandbox: the server restarted, or too many chats were open. " +
        "Its Always allow rules are gone.";
    }
    instance.value = state.value.instance;
  }
  return (refreshed = refreshed.then(fetchState).catch(report));
}

watch(mode, refresh, { immediate: true });
// Another tab may have changed the workspace.
addEventListener("focus", () => void refresh());
