package io.idmint.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.get;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.context.runner.ReactiveWebApplicationContextRunner;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.core.convert.support.DefaultConversionService;
import org.springframework.http.MediaType;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.http.converter.ObjectToStringHttpMessageConverter;
import org.springframework.http.converter.json.GsonHttpMessageConverter;
import org.springframework.http.converter.json.MappingJackson2HttpMessageConverter;
import org.springframework.messaging.converter.CompositeMessageConverter;
import org.springframework.messaging.converter.GsonMessageConverter;
import org.springframework.mock.http.MockHttpOutputMessage;
import org.springframework.test.web.reactive.server.WebTestClient;
import org.springframework.test.web.servlet.MockMvc;
import org.springframework.test.web.servlet.setup.MockMvcBuilders;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.reactive.config.EnableWebFlux;
import org.springframework.web.servlet.config.annotation.EnableWebMvc;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/** The mappers that Boot does not build. */
class WebJsonTest {
    static final String ON = "idmint.json.ids-as-strings=true";
    static final AutoConfigurations STARTER = AutoConfigurations.of(IdMintAutoConfiguration.class);
    static final Order ORDER = new Order(1, BigInteger.TWO);
    static final String JSON = "{\"id\":\"1\",\"userId\":\"2\"}";

    record Order(long id, BigInteger userId) {}

    @RestController
    static class Orders {
        @GetMapping("/order")
        Order order() {
            return ORDER;
        }

        @GetMapping("/refused")
        Order refused() {
            throw new IllegalStateException();
        }

        @ExceptionHandler
        Order explain(IllegalStateException refusal) {
            return ORDER;
        }
    }

    @EnableWebMvc
    static class Mvc {}

    @EnableWebFlux
    static class Flux {}

    static ApplicationContextRunner writingWith(HttpMessageConverter<?> converter) {
        return Apps.IN_MEMORY.withPropertyValues(ON).withBean(RequestMappingHandlerAdapter.class, () -> {
            var adapter = new RequestMappingHandlerAdapter();
            adapter.setMessageConverters(List.of(converter));
            return adapter;
        });
    }

    @Test
    void underEnableWebMvc() {
        new WebApplicationContextRunner()
                .withConfiguration(STARTER)
                .withPropertyValues(ON)
                .withUserConfiguration(Mvc.class, Orders.class)
                .run(app -> {
                    MockMvc mvc = MockMvcBuilders.webAppContextSetup(app).build();
                    for (String path : List.of("/order", "/refused")) {
                        assertThat(mvc.perform(get(path))
                                        .andReturn()
                                        .getResponse()
                                        .getContentAsString())
                                .isEqualTo(JSON);
                    }
                });
    }

    @Test
    void underEnableWebFlux() {
        new ReactiveWebApplicationContextRunner()
                .withConfiguration(STARTER)
                .withPropertyValues(ON)
                .withUserConfiguration(Flux.class, Orders.class)
                .run(app -> {
                    WebTestClient client = WebTestClient.bindToApplicationContext(app)
                            .configureClient()
                            .responseTimeout(Duration.ofMinutes(5))
                            .build();
                    for (MediaType type : List.of(MediaType.APPLICATION_JSON, MediaType.TEXT_EVENT_STREAM)) {
                        var reply = client.get().uri("/order").accept(type).exchange();
                        assertThat(reply.expectBody().returnResult().getResponseBody())
                                .asString(StandardCharsets.UTF_8)
                                .contains(JSON);
                    }
                });
    }

    @Test
    void withTheAppsOwnMapperThatHasWrittenBefore() throws Exception {
        ObjectMapper own = new ObjectMapper();
        own.writeValueAsString(ORDER);
        for (var converter : List.of(new MappingJackson2HttpMessageConverter(own), new GsonHttpMessageConverter())) {
            writingWith(converter).run(app -> {
                var reply = new MockHttpOutputMessage();
                converter.write(ORDER, MediaType.APPLICATION_JSON, reply);
                assertThat(reply.getBodyAsString()).isEqualTo(JSON);
            });
        }
    }

    @Test
    void inMessages() {
        var converter = new CompositeMessageConverter(List.of(new GsonMessageConverter()));
        Apps.IN_MEMORY
                .withPropertyValues(ON)
                .withBean(CompositeMessageConverter.class, () -> converter)
                .run(app -> assertThat((byte[]) converter.toMessage(ORDER, null).getPayload())
                        .asString(StandardCharsets.UTF_8)
                        .isEqualTo(JSON));
    }

    @Test
    void aMapperThatSpringDoesNotWriteWithIsLeftAlone() {
        Apps.IN_MEMORY
                .withPropertyValues(ON)
                .withBean(ObjectMapper.class, () -> new ObjectMapper())
                .run(app -> assertThat(app.getBean(ObjectMapper.class).writeValueAsString(ORDER))
                        .isEqualTo("{\"id\":1,\"userId\":2}"));
    }

    @Test
    void anotherLibraryStopsTheStart() {
        var conversions = new DefaultConversionService();
        conversions.addConverter(Record.class, String.class, Object::toString);
        var other = new ObjectToStringHttpMessageConverter(conversions);
        other.setSupportedMediaTypes(List.of(MediaType.APPLICATION_JSON));
        writingWith(other).run(app -> assertThat(app).getFailure().hasMessageContaining("works with Jackson and Gson"));
    }
}
