package io.idmint.spring.slices;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.test.autoconfigure.json.JsonTest;
import org.springframework.boot.test.json.JacksonTester;

/** The slices for web controllers get their mapper as this one does. */
@JsonTest(properties = "idmint.json.ids-as-strings=true")
class JsonSliceTest {
    @SpringBootConfiguration
    static class App {}

    record Order(long id) {}

    @Autowired
    JacksonTester<Order> json;

    @Test
    void theSliceWritesIdsAsTheAppDoes() throws IOException {
        assertThat(json.write(new Order(1)).getJson()).isEqualTo("{\"id\":\"1\"}");
    }
}
