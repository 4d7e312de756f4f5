"""The compiled code, apart from `tokkit/_merge.pyx`.

Each `.pyx` file is a module, and its `.pyi` file gives its types. A `.pxd` file without a `.pyx`
holds one data structure, as a struct and its functions, which are compiled into its users.
"""
