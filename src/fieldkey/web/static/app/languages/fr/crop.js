export default {
  "crop": "Recadrer",
  "crop.title": "Recadrer sur le spécimen",
  "crop.help": "Faites glisser le cadre ou ses coins, ou déplacez-les avec les flèches.",
  "crop.area": "Cadre",
  "crop.top_left": "Coin supérieur gauche",
  "crop.top_right": "Coin supérieur droit",
  "crop.bottom_left": "Coin inférieur gauche",
  "crop.bottom_right": "Coin inférieur droit",
  "crop.apply": "Utiliser cette partie",
  "crop.whole": "Photo entière",
};
