export default {
  "region.title": "Region",
  "region.everywhere": "Everywhere",
  "region.by_month": "Use the month of the photo",
  "region.warnings_stay": "Warnings still show for species that are not expected here.",
  "region.empty_months": "The key expects none of its species here in {months}, so the month is not used then.",
  "region.unexpected": "Not expected here: {name}",
  "region.lost": "The key no longer has the region {region}, so this answer used no region.",
};
