sources:
  - name: desk
    schema: Front Desk
    tables:
      - name: books
        identifier: Book List
        columns:
          - {name: BookID, quote: true, data_tests: [unique, not_null]}
      - name: loans
        description: The loans of the last weeks. The desk deletes older ones.
        columns:
          - {name: loan_id, data_tests: [unique, not_null]}
          - name: book_id
            data_tests:
              - relationships: {arguments: {to: "source('desk', 'books')", field: BookID}}
  - name: council
    database: town_hall
    schema: main
    tables: [{name: branches}]

models:
  - name: branch_use
    latest_version: 2
    versions: [{v: 1}, {v: 2}]
