// Keeping asynchronous work in order.

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Returns a function that aborts the signal which it gave before, and gives a new one. */
export function superseding() {
  let current;
  return () => {
    current?.abort();
    return (current = new AbortController()).signal;
  };
}

/** Returns a function that runs each task after the earlier ones have ended. */
export function inTurns() {
  let last = Promise.resolve();
  return (task) => (last = last.then(task, task));
}
