name: logbook
on-run-end: ["{{ logbook.note('end') }}"]
models: {logbook: {+schema: logbook}}
