name: trajectory-workbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - anywidget
  - bokeh
  - contourpy
  - defusedxml
  - formulaic>=1.1
  - gpxpy
  - h5netcdf
  - h5py
  - holoviews
  - ipywidgets>=8.1,<8.1.3
  - jupyterlab
  - jupyterlab_widgets>=3.0.9,<3.0.11
  - latex2mathml
  - lazy-loader
  - matplotlib-base
  - nbconvert-core>=7.16.6
  - nbval
  - numba>=0.62
  - numpy
  - pandas>=3.0
  - papermill
  - platformdirs
  - pooch
  - pyarrow
  - pyproj
  - pyyaml
  - scipy
  - shapely
  - threadpoolctl
  - tqdm
  - typer
  - xarray
  - pip
  - pip:
      # conda-forge's builds of these two are too old.
      - chardet>=7.8
      - python-calamine>=0.12
      # pip does not see conda-forge's build of this one, and would install over it.
      - ezc3d>=1.7
      # The workbench itself, from this folder.
      - .
