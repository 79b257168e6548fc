export default {
  "region.title": "Región",
  "region.everywhere": "Todas las regiones",
  "region.by_month": "Usar el mes de la foto",
  "region.warnings_stay": "Los avisos se muestran también para las especies que no se esperan aquí.",
  "region.empty_months": "La clave no espera aquí ninguna de sus especies en {months}, así que entonces no se usa el mes.",
  "region.unexpected": "No se espera aquí: {name}",
  "region.lost": "La clave ya no tiene la región {region}, así que esta respuesta no usó ninguna región.",
};
