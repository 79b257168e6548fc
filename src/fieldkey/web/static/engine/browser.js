// Every browser on iOS is Safari underneath, and an iPad calls itself a Mac. Chrome's name there is "CriOS".
export const IS_SAFARI = /AppleWebKit/.test(navigator.userAgent) && !/Chrome\//.test(navigator.userAgent);

// Threads need an isolated page, which the service worker makes from the second opening on. iOS lacks the memory for them.
const MOST_THREADS = 4; // a phone's further cores are its slow ones
export const THREADS = self.crossOriginIsolated && !IS_SAFARI ? Math.min(navigator.hardwareConcurrency || 1, MOST_THREADS) : 1;
