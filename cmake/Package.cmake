# `cpack` in the build folder makes a Debian package.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The hsde authors")
set(CPACK_PACKAGE_DESCRIPTION
  "Fits a latent SDE to noisy, irregular series by variational inference, alone\nor under MPI. It has the program, the Python package and the C++ library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS 
  "openmpi-bin, python3-h5py, python3-jinja2, python3-matplotlib, python3-pandas, python3-tqdm")
# To link the library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "libslepc-real-dev, libhdf5-openmpi-dev, libfmt-dev, libtomlplusplus-dev, libcsv-dev, \
libnetcdf-mpi-dev, libmatio-dev, python3-mpi4py")
include(CPack)
