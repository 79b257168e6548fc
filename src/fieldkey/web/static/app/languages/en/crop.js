export default {
  "crop": "Crop",
  "crop.title": "Crop to the specimen",
  "crop.help": "Drag the frame or its corners, or move them with the arrow keys.",
  "crop.area": "Frame",
  "crop.top_left": "Top left corner",
  "crop.top_right": "Top right corner",
  "crop.bottom_left": "Bottom left corner",
  "crop.bottom_right": "Bottom right corner",
  "crop.apply": "Use this part",
  "crop.whole": "Whole photo",
};
