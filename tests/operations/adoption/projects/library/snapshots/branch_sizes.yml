snapshots:
  - name: branch_sizes
    relation: source('council', 'branches')
    config: {unique_key: id, strategy: check, check_cols: [desks]}
