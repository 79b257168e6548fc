export default {
  "cancel": "Cancel",
  "retry": "Try again",
  "readiness.loading": "Loading…",
  "readiness.online": "Not yet offline",
  "readiness.offline": "Works offline",
  "readiness.server": "Uses a server",
  "update.waiting": "A newer app or key is ready. Your history stays.",
  "update.apply": "Update",
};
