export default {
  "cancel": "Cancelar",
  "retry": "Reintentar",
  "readiness.loading": "Cargando…",
  "readiness.online": "Aún necesita conexión",
  "readiness.offline": "Funciona sin conexión",
  "readiness.server": "Usa un servidor",
  "update.waiting": "Hay una aplicación o clave más reciente. El historial se conserva.",
  "update.apply": "Actualizar",
};
