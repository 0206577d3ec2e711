functions:
  - {name: with_tax, arguments: [{name: net, data_type: integer}], returns: {data_type: integer}}
