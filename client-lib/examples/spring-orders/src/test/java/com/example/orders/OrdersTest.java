package com.example.orders;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;

/** It needs no daemon. */
@SpringBootTest(properties = "idmint.in-memory=true")
class OrdersTest {
    @Autowired
    OrderController orders;

    @Test
    void anOrderAndItsLinesGetKeys() {
        OrderController.Receipt receipt = orders.place(List.of("tea", "milk"));
        assertThat(receipt.lines())
                .hasSize(2)
                .allSatisfy(line -> assertThat(line.getId()).isGreaterThan(receipt.id()));
    }
}
