package com.example.orders;

import io.idmint.spring.IdMintId;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Table;

/** Stored by Hibernate. */
@Entity
@Table(name = "orders")
class Order {
    @Id
    @IdMintId("snowflake")
    private Long id;

    private String number;

    protected Order() {}

    Order(String number) {
        this.number = number;
    }

    Long getId() {
        return id;
    }

    String getNumber() {
        return number;
    }
}
