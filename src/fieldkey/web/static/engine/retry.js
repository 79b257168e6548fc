// A small host turns requests away when it is busy, and a weak signal drops them.
const PAUSES_MS = [300, 1000, 2000, 4000];

/** Runs `attempt` until it succeeds, fails for good, or has been tried five times. */
export async function retry(attempt, isPassing) {
  for (const pause of PAUSES_MS) {
    try {
      return await attempt();
    } catch (error) {
      if (!isPassing(error) || !navigator.onLine) throw error;
    }
    // Uneven, so that a team's phones do not all come back at once.
    await new Promise((resolve) => setTimeout(resolve, pause * (0.5 + Math.random())));
  }
  return attempt();
}

export const isBusy = (status) => status === 429 || status >= 500;

/** Downloads a file as a blob. The error has a `status` where the host refused. */
export function fetchWhole(address, options) {
  async function attempt() {
    const response = await fetch(address, options);
    if (response.ok) return response.blob();
    throw Object.assign(new Error(`${address}: ${response.status}`), { status: response.status });
  }
  return retry(attempt, ({ status }) => !status || isBusy(status));
}
