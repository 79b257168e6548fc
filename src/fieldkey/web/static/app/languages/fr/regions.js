export default {
  "region.title": "Région",
  "region.everywhere": "Partout",
  "region.by_month": "Utiliser le mois de la photo",
  "region.warnings_stay": "Les avertissements s’affichent aussi pour les espèces qui ne sont pas attendues ici.",
  "region.empty_months": "La clé n’attend ici aucune de ses espèces en {months} : le mois n’est alors pas utilisé.",
  "region.unexpected": "Inattendu ici : {name}",
  "region.lost": "La clé n’a plus la région {region} : cette réponse n’utilise donc aucune région.",
};
