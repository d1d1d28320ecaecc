package com.example.orders;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.annotation.TableName;

/** Stored by MyBatis-Plus. Nothing here names idmint, yet the key is from its generator "snowflake". */
@TableName("order_lines")
public class OrderLine {
    @TableId(type = IdType.ASSIGN_ID)
    private Long id;

    private Long orderId;
    private String item;

    protected OrderLine() {}

    OrderLine(Long orderId, String item) {
        this.orderId = orderId;
        this.item = item;
    }

    public Long getId() {
        return id;
    }

    public Long getOrderId() {
        return orderId;
    }

    public String getItem() {
        return item;
    }
}
