# In a checkout: micromamba create -f environment.yml (or conda env create -f environment.yml)
name: evalkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - beautifulsoup4>=4.12
  - charset-normalizer>=3.4
  - click>=8.2
  - filelock>=3.18
  - ipykernel>=7.0
  - ipython>=9.0
  - jinja2>=3.1
  - jupyterlab>=4.4
  - latex2mathml>=3.77
  - markupsafe>=2.1.3
  - matplotlib-base>=3.10
  - mistune>=3.0
  - nbformat>=5.10
  - numpy>=2.1
  - openpyxl>=3.1.5
  - pandas>=3.0
  - papermill>=2.7
  - pillow>=11.0
  - psutil>=6.0
  - pyarrow>=21.0
  - pydantic-core>=2.33
  - pydantic>=2.11
  - python-docx>=1.1
  - pyyaml>=6.0
  - scikit-learn>=1.8
  - scipy>=1.15
  - seaborn-base>=0.13.2
  - tqdm>=4.66
  - traitlets>=5.14
  - xlsxwriter>=3.2
  - pip
  - pip:
      - --editable .
