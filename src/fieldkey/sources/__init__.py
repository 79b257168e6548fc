"""List labelled photos from folders, tables and downloads, without opening any."""
