export default {
  "cancel": "Annuler",
  "retry": "Réessayer",
  "readiness.loading": "Chargement…",
  "readiness.online": "Connexion encore requise",
  "readiness.offline": "Prêt hors ligne",
  "readiness.server": "Utilise un serveur",
  "update.waiting": "Une application ou une clé plus récente est prête. Votre historique est conservé.",
  "update.apply": "Mettre à jour",
};
