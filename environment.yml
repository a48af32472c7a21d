name: trajectory-workbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - bokeh
  - chardet
  - defusedxml
  - h5netcdf
  - h5py
  - holoviews
  - ipywidgets
  - jupyterlab
  - latex2mathml
  - lazy-loader
  - nbconvert-core
  - nbval
  - numba
  - numpy
  - pandas>=3.0
  - papermill
  - pooch
  - pyarrow
  - pyproj
  - python-calamine
  - pyyaml
  - scipy
  - shapely
  - statsmodels
  - threadpoolctl
  - tqdm
  - typer
  - xarray
  - pip
  # The workbench itself, from this folder, and CleverCSV, which conda-forge lacks.
  - pip:
      - .
