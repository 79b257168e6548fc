export default {
  "crop": "Recortar",
  "crop.title": "Recortar al ejemplar",
  "crop.help": "Arrastre el marco o sus esquinas, o muévalos con las flechas.",
  "crop.area": "Marco",
  "crop.top_left": "Esquina superior izquierda",
  "crop.top_right": "Esquina superior derecha",
  "crop.bottom_left": "Esquina inferior izquierda",
  "crop.bottom_right": "Esquina inferior derecha",
  "crop.apply": "Usar esta parte",
  "crop.whole": "Foto entera",
};
