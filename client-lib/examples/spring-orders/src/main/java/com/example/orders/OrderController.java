package com.example.orders;

import io.idmint.IdSource;
import io.idmint.spring.IdSources;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
@Transactional
class OrderController {
    record Receipt(long id, String number, List<OrderLine> lines) {}

    private final OrderRepository orders;
    private final OrderLineMapper lines;
    private final IdSource numbers;

    OrderController(
            OrderRepository orders,
            OrderLineMapper lines,
            IdSources ids,
            @Value("${orders.numbers}") String generator) {
        this.orders = orders;
        this.lines = lines;
        this.numbers = ids.get(generator);
    }

    @PostMapping("/orders")
    public Receipt place(@RequestParam("item") List<String> items) {
        // Hibernate would put the insert off, but the lines refer to the order.
        Order order = orders.saveAndFlush(new Order(numbers.nextText()));
        items.forEach(item -> lines.insert(new OrderLine(order.getId(), item)));
        return find(order.getId());
    }

    @GetMapping("/orders/{id}")
    public Receipt find(@PathVariable long id) {
        Order order = orders.findById(id).orElseThrow(() -> new ResponseStatusException(HttpStatus.NOT_FOUND));
        return new Receipt(id, order.getNumber(), lines.selectByMap(Map.of("order_id", id)));
    }
}
