"""Images from FITS files, raster files and objects in memory."""
