models:
  - name: stg_shop__customers
    description: One row per customer, without the email address.
  - name: stg_shop__products
    description: One row per article.
  - name: stg_shop__orders
    description: One row per order.
  - name: stg_shop__order_lines
    description: One row per line of an order, with its total.
