# Columns are described in contracts/, where the data is held to them.
sources:
  - name: shop
    description: Nightly exports from the shop's database.
    tables:
      - name: customers
      - name: products
      - name: orders
      - name: order_lines
