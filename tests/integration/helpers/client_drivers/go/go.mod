module driver

go 1.19

require idmint v0.0.0

replace idmint => ../../../../../client-lib/go
