export default {
  "crop": "قصّ",
  "crop.title": "قصّ الصورة حول العيّنة",
  "crop.help": "اسحب الإطار أو زواياه، أو حرّكها بمفاتيح الأسهم.",
  "crop.area": "الإطار",
  "crop.top_left": "الزاوية العليا اليسرى",
  "crop.top_right": "الزاوية العليا اليمنى",
  "crop.bottom_left": "الزاوية السفلى اليسرى",
  "crop.bottom_right": "الزاوية السفلى اليمنى",
  "crop.apply": "استخدم هذا الجزء",
  "crop.whole": "الصورة كاملة",
};
