import { ref, watch, type Ref } from "vue";

/** Raised when what is stored changes its shape, so that a page never reads an older one. */
const PREFIX = "shellvet-demo/1/";

export function load<Value>(key: string, storage = sessionStorage): Value | undefined {
  try {
    return (JSON.parse(storage.getItem(PREFIX + key) ?? "null") as Value | null) ?? undefined;
  } catch {
    return undefined;
  }
}

export function save(key: string, value: unknown, storage = sessionStorage): void {
  try {
    storage.setItem(PREFIX + key, JSON.stringify(value ?? null));
  } catch {
    // It is full. An old value would pass for the latest.
    storage.removeItem(PREFIX + key);
  }
}

/** A value that outlasts a reload. By default, each tab has its own. */
export function stored<Value>(key: string, initial: Value, storage = sessionStorage): Ref<Value> {
  const value = ref(load<Value>(key, storage) ?? initial) as Ref<Value>;
  watch(value, (changed) => save(key, changed, storage), { flush: "sync", immediate: true });
  return value;
}
