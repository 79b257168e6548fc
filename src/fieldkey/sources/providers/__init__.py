"""List the photos in an iNaturalist export, a GBIF download or a table of addresses."""
